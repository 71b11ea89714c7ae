"""Writing the audit log, reading logs, and what is done with one: replay, draft and calibration."""
