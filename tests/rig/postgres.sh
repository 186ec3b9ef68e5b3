#!/bin/bash
# postgres.sh up|down DIR   PostgreSQL for the user "phishweir": on a socket in DIR/postgres, and on
# 127.0.0.1:5432 with TLS and the password "secret". `down` is a crash. Environment: POSTGRES_CONF (extra lines)
# shellcheck source-path=SCRIPTDIR source=lib.sh
. "$(dirname "$0")/lib.sh"
PATH=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1):$PATH

as_server() { (cd "$STATE" && setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"); }

create() {
  make_cert
  echo secret >"$STATE/password"
  chown -R nobody:nogroup "$STATE"
  as_server initdb --no-sync --no-locale -E UTF8 -U phishweir --pwfile password \
    --auth-local trust --auth-host scram-sha-256 data
  cat >>"$STATE/data/postgresql.conf" <<END
listen_addresses = '127.0.0.1'
unix_socket_directories = '$STATE'
ssl = on
ssl_cert_file = '$STATE/cert.pem'
ssl_key_file = '$STATE/key.pem'
max_connections = 300
${POSTGRES_CONF-fsync = off}
END
}

up() {
  need_port 5432
  [ -e "$STATE/data" ] || create >"$STATE/initdb.log" 2>&1
  as_server pg_ctl -D data -l postgres.log --silent --timeout 120 start
}
is_up() { [ -e "$STATE/data/postmaster.pid" ] && as_server pg_ctl -D data status >/dev/null; }
down() { ! is_up || as_server pg_ctl -D data --silent --timeout 120 -m immediate stop; }
run_server postgres "$@"
