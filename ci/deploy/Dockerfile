# Build the image from the root of Shohin's source:
#   docker build -f ci/deploy/Dockerfile -t shohin .

FROM debian:12-slim AS build
WORKDIR /src
COPY . .
# The build needs Git to find the commit that --version prints.
RUN apt-get update && apt-get install -y --no-install-recommends git && ci/package

FROM debian:12-slim
# Mesa drives AMD's and Intel's GPUs. NVIDIA's container toolkit brings in that driver, which needs libegl1 and libxext6.
RUN --mount=from=build,source=/src/build/packages,target=/packages \
    apt-get update \
    && apt-get install -y --no-install-recommends /packages/shohin_*.deb \
       ca-certificates curl libegl1 libvulkan1 libxext6 mesa-vulkan-drivers tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /data shohin \
    && install -d -o shohin -g shohin /data

# Vulkan is part of the "graphics" capability.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,graphics,utility
# Downloads, compiled shaders and results are all stored under the home folder.
ENV HOME=/data LLAMA_ARG_HOST=0.0.0.0 LLAMA_ARG_PORT=8080
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8080
# The first start downloads the model.
HEALTHCHECK --start-period=30m CMD curl -fsS "http://127.0.0.1:$LLAMA_ARG_PORT/health"
# An init process is needed because, as process 1, Shohin would ignore SIGTERM while it downloads or loads.
ENTRYPOINT ["tini", "--", "shohin"]
CMD ["serve", "--drain-timeout", "120"]
