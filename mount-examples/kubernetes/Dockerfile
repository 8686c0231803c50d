# The sidecar's image. Build it with the directory that holds the package from `make deb` as the context.
# BASE must be no older than the system on which the package was built.
ARG BASE=debian:stable-slim
FROM $BASE
COPY rootbound_*.deb /tmp/
RUN apt-get update \
    && apt-get install --yes --no-install-recommends /tmp/rootbound_*.deb mount \
    && rm -r /tmp/rootbound_*.deb /var/lib/apt/lists/*
