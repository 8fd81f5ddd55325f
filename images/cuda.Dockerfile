# Adds CuPy and NVRTC to the worker image, or to the all-in-one image. The NVIDIA Container
# Toolkit brings the driver. Compiled kernels are kept in `kernels` under `home`, on the host.
ARG BASE
FROM ${BASE}

USER root
COPY wheels /tmp/wheels
# Into site-packages, which is where CuPy looks for NVIDIA's libraries.
RUN python3 "$(echo /tmp/wheels/pip-*.whl)/pip" install --quiet --no-index --no-deps --no-cache-dir \
        --root-user-action=ignore \
        --target "$(python3 -c 'import site; print(site.getsitepackages()[0])')" \
        $(ls /tmp/wheels/*.whl | grep -v -e /pip- -e /numpy-) \
    && rm -r /tmp/wheels \
    && CUPY_CACHE_DIR=/tmp python3 -c "import cupy"
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

USER 65532:65532
