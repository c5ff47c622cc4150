"""The subcommands. Each is a module of this folder, with `add_arguments` and `run`."""

COMMANDS = {
    "rollout": "step the simulator with a policy and report speed, scores and a digest",
    "convert": "turn scene files into one pack",
    "info": "say what a file, folder or pack holds",
    "train": "train a driver with PPO",
    "eval": "score a policy on every scene",
    "render": "draw a picture, a video or a replay for the browser",
    "export": "write a trained policy as an ONNX model",
    "install-training": "install PufferLib, for its own trainer and vectors",
}
