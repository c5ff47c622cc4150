"""Training with PPO."""
