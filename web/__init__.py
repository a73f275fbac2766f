"""The FastAPI app: webhooks, API and console."""
