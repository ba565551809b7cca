import torch


def prepare(hidden_states, weight, output):
    global gain
    gain = weight.float()


def run(hidden_states, weight, output):
    output.copy_(torch.nn.functional.rms_norm(hidden_states.float(), [512], gain, 1e-5))
