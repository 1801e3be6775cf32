"""Simulated audio: channels to put speech through, and synthetic voices."""
