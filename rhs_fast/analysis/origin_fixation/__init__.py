"""The origin-fixation walk: a population of one type at a time, when mutation is rare."""
