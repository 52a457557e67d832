# From the repository's root: docker build -f deploy/Dockerfile -t blastwall .
FROM python:3.11-slim AS build
RUN python -m venv /opt/blastwall
WORKDIR /source
COPY pyproject.toml README.md deploy/constraints.txt ./
COPY blastwall blastwall
COPY client client
RUN /opt/blastwall/bin/pip install --no-cache-dir --constraint constraints.txt ".[otel]"

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /cache blastwall \
    && install -d -o blastwall -g blastwall /cache /project
COPY --from=build /opt/blastwall /opt/blastwall
# /cache takes the local models, which are downloaded on first use.
ENV PATH=/opt/blastwall/bin:$PATH \
    BLASTWALL_CACHE=/cache \
    PYTHONUNBUFFERED=1
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
# Mount the folder of blastwall.toml here, or copy it in an image that builds on this one.
WORKDIR /project
EXPOSE 8400 9464
ENTRYPOINT ["blastwall"]
CMD ["serve", "--host", "0.0.0.0"]
