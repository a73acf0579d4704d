"""A device for vLLM that takes a GPU's time and computes nothing. All else in the tests is vLLM's own: the
API server, the engine, its scheduler and its KV cache."""


def platform():
    return "simulated_device.hardware.Hardware"
