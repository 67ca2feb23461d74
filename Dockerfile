# Three targets: `slim` for every role but embedding, and `cpu` and `cuda` for that one.
ARG PYTHON_IMAGE=python:3.11-slim-bookworm

FROM ${PYTHON_IMAGE} AS wheel
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY shared shared
COPY services services
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /dist . && cp constraints.txt /dist/

FROM ${PYTHON_IMAGE} AS base
# LightGBM needs OpenMP. Celery takes a user with no group entry for root.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 aspectkg \
    && useradd --uid 10001 --gid 10001 --home-dir /tmp --no-create-home aspectkg \
    && install -d -o 10001 -g 10001 /models
ENV HOME=/tmp HF_HOME=/models ASPECTKG_CACHE_FOLDER=/tmp/cache PIP_NO_CACHE_DIR=1
# `,zim,heif` adds two GPL packages, for ZIM files and HEIF pictures.
ARG OPTIONAL=
ENV OPTIONAL_EXTRAS=${OPTIONAL}
ENTRYPOINT ["aspectkg"]

FROM base AS slim
RUN --mount=from=wheel,source=/dist,target=/dist \
    pip install -c /dist/constraints.txt "$(echo /dist/*.whl)[cluster${OPTIONAL_EXTRAS}]"
USER 10001:10001

FROM base AS cpu
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN --mount=from=wheel,source=/dist,target=/dist \
    pip install -c /dist/constraints.txt --no-deps --index-url ${TORCH_INDEX} torch torchvision \
    && pip install -c /dist/constraints.txt "$(echo /dist/*.whl)[cluster,models${OPTIONAL_EXTRAS}]"
USER 10001:10001
ARG FETCH_MODELS=
RUN if [ -n "${FETCH_MODELS}" ]; then aspectkg models; fi

# PyPI's torch brings its own CUDA libraries, so the node needs only the driver.
FROM base AS cuda
RUN --mount=from=wheel,source=/dist,target=/dist \
    pip install -c /dist/constraints.txt "$(echo /dist/*.whl)[cluster,models${OPTIONAL_EXTRAS}]"
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001:10001
ARG FETCH_MODELS=
RUN if [ -n "${FETCH_MODELS}" ]; then aspectkg models; fi
