# Makes the database on the first start, in a directory that gets its name only once it is whole.
set -eu
cluster="$PGDATA/cluster"
if [ ! -d "$cluster" ]; then
    export PGDATA="$cluster.new"
    rm -rf "$PGDATA"
    echo "$POSTGRES_PASSWORD" > /tmp/password
    initdb --username "$POSTGRES_USER" --pwfile /tmp/password --auth scram-sha-256 --encoding UTF8
    rm /tmp/password
    echo "host all all all scram-sha-256" >> "$PGDATA/pg_hba.conf"
    echo "listen_addresses = '*'" >> "$PGDATA/postgresql.conf"
    echo "CREATE DATABASE \"$POSTGRES_USER\"" | postgres --single postgres
    mv "$PGDATA" "$cluster"
fi
PGDATA="$cluster" exec "$@"
