# One image for the server, the set-up and every worker, so that all have the same Prefect and model code.
# PyTorch's Linux wheels bring CUDA with them; the driver comes from the host's NVIDIA container toolkit.
FROM python:3.14-slim

ENV DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_SERVER_UI_STATIC_DIRECTORY=/home/scen/ui \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    PYTHONUNBUFFERED=1 \
    SCEN_CACHE=/cache

# Triton, which PyTorch may call on a GPU, builds its launchers with a C compiler.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 scen \
    && install --directory --owner scen /cache

# Gigabytes that a change to the source should not fetch again.
# cu132 needs NVIDIA's driver 580 and a Turing or newer card. With less, build with --build-arg CUDA=cu126.
ARG CUDA=cu132
RUN pip install --no-cache-dir torch torchvision --index-url "https://download.pytorch.org/whl/${CUDA}"

WORKDIR /app
COPY . .
RUN pip install --no-cache-dir '.[postgres]'

USER 1000
CMD ["python", "-m", "infra.workers", "gpu"]
