"""Training with PPO. `config` needs no torch, so that settings are checked before it loads."""
