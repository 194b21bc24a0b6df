"""Vectors as packed bytes that can be searched: portable, Faiss and native."""
