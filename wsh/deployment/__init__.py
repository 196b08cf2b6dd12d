"""Deployment groups: workflows packed with what they need, and installed in another project."""
