"""Drafts a reply from articles, with or without a chat model. Start reading at `drafter`."""
