"""Where to compute, and in which precision."""

import os
import platform

import torch

from console import InputError


def choose_device(name: str = "auto") -> torch.device:
    """CUDA when there is a GPU, otherwise the CPU."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    available = ["cpu", *["cuda"] * bool(gpus), *(f"cuda:{i}" for i in range(gpus))]
    if name == "auto":
        return torch.device("cuda" if gpus else "cpu")
    if name not in available:
        cause = "PyTorch finds no such GPU" if name.startswith("cuda") else "unknown device"
        raise InputError(f"--device {name}: {cause}. Choose auto, {', '.join(available)}")
    return torch.device(name)


def precision(device: torch.device) -> torch.dtype:
    """16 bits only where the hardware has them natively: emulated, they are slower than 32."""
    if os.environ.get("FEWSHOT_NLG_FLOAT32", "0") not in ("", "0"):
        return torch.float32
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return torch.bfloat16 if major >= 8 else torch.float16 if major == 7 else torch.float32  # a T4 is 7.5
    features = torch.cpu.get_capabilities()
    return torch.bfloat16 if features.get("avx512_bf16") or features.get("amx_bf16") else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    dtype = precision(device)
    return torch.autocast(device.type, enabled=False) if dtype == torch.float32 else torch.autocast(device.type, dtype)


def summary(device: torch.device) -> str:
    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
    else:
        name = (
            f"{torch.cpu.get_capabilities().get('cpu_name') or platform.machine()}, {torch.get_num_threads()} threads"
        )
    return f"{name}, {str(precision(device)).removeprefix('torch.')}"
