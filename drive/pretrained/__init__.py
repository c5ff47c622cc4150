"""Holds `policy.npz`, made by `drive train --config pretrained` on generated towns only."""
