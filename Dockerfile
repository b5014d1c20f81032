# Each argument names a mirror, for a build that cannot reach the internet.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM $BASE_IMAGE AS build
ARG PIP_INDEX_URL
WORKDIR /source
RUN python -m venv /opt/corisk
COPY . .
RUN --mount=type=cache,target=/root/.cache/pip \
    /opt/corisk/bin/pip install -c constraints.txt ".[postgres]"

FROM $BASE_IMAGE
ARG DEBIAN_MIRROR
# LightGBM needs OpenMP.
RUN if [ -n "$DEBIAN_MIRROR" ]; then \
        rm -f /etc/apt/sources.list.d/* \
        && echo "deb $DEBIAN_MIRROR bookworm main" > /etc/apt/sources.list; \
    fi \
    && apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 \
    && rm -r /var/lib/apt/lists
# A new named volume takes its owner from the folder it is mounted on.
RUN useradd --uid 10001 --home-dir /var/lib/corisk corisk \
    && install -d -o corisk -g corisk -m 700 /var/lib/corisk /var/lib/mlflow /var/lib/secrets
COPY --from=build /opt/corisk /opt/corisk
ENV PATH=/opt/corisk/bin:$PATH CORISK_HOME=/var/lib/corisk PYTHONUNBUFFERED=1
USER 10001
WORKDIR /var/lib/corisk
EXPOSE 8000
CMD ["corisk", "serve", "--host", "0.0.0.0", "--port", "8000"]
