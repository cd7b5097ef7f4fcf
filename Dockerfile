# Any image with Python 3.11 or later as `python3`, and its venv module.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
WORKDIR /src
COPY requirements/ requirements/
RUN python3 -m venv /opt/build \
 && python3 -m venv --without-pip /opt/resourcereader \
 && /opt/build/bin/pip install --no-cache-dir --require-hashes -r requirements/build.txt \
 && /opt/build/bin/pip --python /opt/resourcereader/bin/python install --no-cache-dir --require-hashes \
      -r requirements/runtime.txt
COPY . .
RUN /opt/build/bin/python -m hatchling build --target wheel \
 && /opt/build/bin/pip --python /opt/resourcereader/bin/python install --no-cache-dir --no-deps dist/*.whl

FROM ${BASE}
# Nothing can be installed into the image.
RUN find /usr -depth \( -name pip -o -name 'pip[0-9-]*' -o -name 'setuptools*' -o -name ensurepip \
      -o -name python-wheels \) -exec rm -rf {} +
COPY --from=build /opt/resourcereader /opt/resourcereader
ENV PATH=/opt/resourcereader/bin:$PATH
USER 65532:65532
EXPOSE 6001 8080
ENTRYPOINT ["resourcereader"]
CMD ["serve", "--listen", "0.0.0.0:6001", "--http-listen", "0.0.0.0:8080"]
