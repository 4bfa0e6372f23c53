"""A shell starts background jobs with Ctrl-C ignored, and the tests of Ctrl-C need it heard."""

import signal

signal.signal(signal.SIGINT, signal.default_int_handler)
