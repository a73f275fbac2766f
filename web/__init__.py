"""The FastAPI app: webhooks, API and console. routes.py lists them all."""
