"""Coding agents: starting, reading, paying for and stopping them."""
