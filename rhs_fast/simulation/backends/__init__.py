"""The representations on which a run can be carried out."""
