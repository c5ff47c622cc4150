"""What a command shows and how it stops: its two streams, its progress and signals."""
