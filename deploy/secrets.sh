#!/bin/sh
# Prints a fresh .env for docker-compose.yaml.
set -eu

random() { od -An -N20 -tx1 /dev/urandom | tr -d ' \n'; }
sha256() { printf %s "$1" | openssl dgst -sha256 -r | cut -d' ' -f1; }

for name in SERVICE_SECRET POSTGRES_PASSWORD REDIS_PASSWORD QDRANT_API_KEY OBJECTS_PASSWORD GRAFANA_PASSWORD; do
    echo "$name=$(random)"
done
for name in API_KEY METRICS_KEY; do
    key="akg_$(random)"
    echo "$name=$key"
    echo "${name}_SHA256=$(sha256 "$key")"
done
