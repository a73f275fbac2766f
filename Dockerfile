# One image for `ticket-agent migrate`, `web` and `worker`; docker-compose.yml runs them.
FROM python:3.14-slim AS build
RUN python -m venv /opt/ticket-agent
COPY . /source
RUN --mount=type=cache,target=/root/.cache/pip \
    /opt/ticket-agent/bin/pip install --constraint /source/constraints.txt /source

FROM python:3.14-slim
COPY --from=build /opt/ticket-agent /opt/ticket-agent
RUN useradd --uid 10001 --create-home agent && install -d -o agent -g agent -m 700 /data
ENV PATH=/opt/ticket-agent/bin:$PATH TICKET_AGENT_HOME=/data HF_HOME=/data/models PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
EXPOSE 8000
CMD ["ticket-agent", "web", "--host", "0.0.0.0"]
