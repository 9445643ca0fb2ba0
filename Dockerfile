# BASE is any glibc image that has useradd, and Python 3.11 or newer with venv as python3.
ARG BASE=python:3.12-slim

FROM $BASE AS build
# DEVICE is cpu or cuda. EXTRA is slim, reports or server. Unset, it is slim, or server for cuda.
ARG DEVICE=cpu
ARG EXTRA
ENV PIP_NO_CACHE_DIR=1 PATH=/opt/tactful/bin:$PATH
RUN python3 -m venv /opt/tactful
WORKDIR /source
COPY constraints.txt .
# torch has a layer of its own, so that a change of the source does not download it again.
RUN case "$DEVICE:$EXTRA" in \
      cpu: | cpu:slim | cpu:reports) ;; \
      cpu:server) pip install --constraint constraints.txt --index-url https://download.pytorch.org/whl/cpu torch ;; \
      cuda: | cuda:server) pip install --constraint constraints.txt torch ;; \
      *) echo "DEVICE is cpu or cuda, and EXTRA is slim, reports or server; cuda needs server" >&2; exit 1 ;; \
    esac
COPY . .
RUN if [ "$DEVICE" = cuda ]; then EXTRA=server; fi; \
    pip install --constraint constraints.txt ".[${EXTRA:-slim}]"

FROM $BASE
RUN useradd --uid 10001 --create-home tactful && install -d -o tactful /data /cache
COPY --from=build /opt/tactful /opt/tactful
ENV PATH=/opt/tactful/bin:$PATH \
    TACTFUL_DATA_DIR=/data \
    TACTFUL_CACHE_DIR=/cache/tactful \
    HF_HOME=/cache/huggingface
USER 10001
VOLUME ["/data", "/cache"]
EXPOSE 8000
# The first start builds the int8 encoder, and may have to download one.
HEALTHCHECK --interval=10s --timeout=8s --start-period=10m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000, timeout=6); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["tactful"]
CMD ["serve", "--host", "0.0.0.0"]
