FROM python:3.12-slim AS build
# cpu or cuda
ARG DEVICE=cpu
ENV PIP_NO_CACHE_DIR=1 PATH=/opt/tactful/bin:$PATH
RUN python -m venv /opt/tactful
WORKDIR /source
COPY constraints.txt .
RUN case "$DEVICE" in \
      cpu) pip install --constraint constraints.txt --index-url https://download.pytorch.org/whl/cpu torch ;; \
      cuda) pip install --constraint constraints.txt torch ;; \
      *) echo "DEVICE is cpu or cuda, not $DEVICE" >&2; exit 1 ;; \
    esac
COPY . .
RUN pip install --constraint constraints.txt '.[server]'

FROM python:3.12-slim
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
