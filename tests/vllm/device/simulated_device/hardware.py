"""What vLLM asks of a platform before it starts an engine."""

from vllm.platforms.interface import Platform, PlatformEnum


class Hardware(Platform):
    _enum = PlatformEnum.OOT
    device_name = device_type = "cpu"
    device_control_env_var = "SIMULATED_VISIBLE_DEVICES"

    @classmethod
    def get_device_name(cls, device_id=0):
        return "simulated"

    @classmethod
    def check_and_update_config(cls, vllm_config):
        vllm_config.parallel_config.distributed_executor_backend = "simulated_device.executor.Device"
        vllm_config.scheduler_config.async_scheduling = False
