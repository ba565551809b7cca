#!/usr/bin/env bash
# Runs a Redis fit for a broker, with its data in the current folder: every write synced, nothing
# evicted, and one user, who can do only what a broker does. Arguments go to redis-server.
set -euo pipefail

: "${CULTIVAR_REDIS_PASSWORD:?set it to the password of the user cultivar}"
hash=$(printf %s "$CULTIVAR_REDIS_PASSWORD" | sha256sum | cut -d ' ' -f 1)
commands='+ping +info +select +get +setnx +incr +eval +llen +lrange +rpush +hget +hsetnx'

# The log only grows, so snapshots and rewrites would save nothing. Nobody can log in as `default`,
# but it must keep its rights: Redis 7.0 replays its file with them, and drops what they forbid.
exec redis-server - "$@" <<END
appendonly yes
appendfsync always
maxmemory-policy noeviction
save ""
auto-aof-rewrite-percentage 0
protected-mode no
user default off resetpass ~* +@all
user cultivar on #$hash ~{cultivar}:* $commands
END
