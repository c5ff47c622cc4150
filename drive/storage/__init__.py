"""The formats of snapshots, checkpoints and saved rollouts, each with its migrations."""
