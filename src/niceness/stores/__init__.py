"""Databases and others' indexes as searches, and what each can hold."""
