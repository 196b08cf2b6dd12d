ARG PYTHON=3.11

FROM python:${PYTHON}-slim-bookworm AS build
# python-qpid-proton is compiled from source.
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev libsasl2-dev libssl-dev pkg-config
ARG EXTRAS=amqp1,dask,ldap,mysql,odbc,oracle,otel
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY runtime runtime
COPY wsdl wsdl
COPY connectors connectors
COPY wsh wsh
RUN python -m venv /opt/wsh \
    && /opt/wsh/bin/pip install --no-cache-dir --constraint constraints.txt ".[${EXTRAS}]"

FROM python:${PYTHON}-slim-bookworm AS base
RUN apt-get update \
    && apt-get install -y --no-install-recommends libsasl2-2 libsasl2-modules tini unixodbc \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 wsh \
    && useradd --uid 10001 --gid 10001 --create-home wsh \
    && install -d -o wsh -g wsh /project /data
COPY --from=build /opt/wsh /opt/wsh
ENV PATH=/opt/wsh/bin:$PATH PYTHONUNBUFFERED=1 WSH_LOOKUP_DIR=/tmp/.wsh-lookups
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /project
EXPOSE 7333
# tini reaps what command tasks leave behind.
ENTRYPOINT ["tini", "--", "wsh"]
CMD ["serve", "--host=0.0.0.0"]

# The bundled example, for compose.yaml.
FROM base AS bank
RUN wsh init . --example bank && mkdir data/out && echo 'repository: ${WSH_REPOSITORY}' >> wsh.yaml

# The default target has no project: copy or mount one at /project.
FROM base
