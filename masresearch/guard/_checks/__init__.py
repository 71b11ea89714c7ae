"""The checks: those that code decides, and the experts, which ask a sentry or a model."""
