# shellcheck shell=bash
# shellcheck disable=SC2030,SC2031 # Each of the two graders exports its own settings, in a subshell.
# Short names for the tutorial's curl commands. From the checkout: source docs/tutorial/helpers.sh

# Starts a sandbox with new data on a free port. It takes the sandbox's flags.
start() {
  stop
  cargo build --quiet || return
  SANDBOX=$(mktemp -d)
  RUN=(-- --listen 127.0.0.1:0 --data-dir "$SANDBOX" --now 2027-01-01T09:00:00Z "$@")
  launch && scenario
}

# serve EXAMPLE. Starts an example's server in the sandbox's place.
serve() {
  stop
  cargo build --quiet --example "$1" || return
  SANDBOX=$(mktemp -d) RUN=(--example "$1") TOKEN=token-1
  launch
}

launch() {
  trap stop EXIT
  : >"$SANDBOX/log"
  # Unlike $(...), a plain subshell has its own process group, which Ctrl-C at the prompt misses.
  (
    unset DATABASE_URL
    [ "${RUN[0]}" != --example ] || export DATABASE_URL=$SANDBOX/shop.db
    LISTEN=127.0.0.1:0 cargo run --quiet "${RUN[@]}" >>"$SANDBOX/log" 2>&1 &
    echo $! >"$SANDBOX/pid"
  )
  SANDBOX_PID=$(<"$SANDBOX/pid")
  until URL=$(sed -n 's/^listening on //p' "$SANDBOX/log") && [ -n "$URL" ]; do
    kill -0 "$SANDBOX_PID" 2>/dev/null || { cat "$SANDBOX/log" && return 1; }
    sleep 0.1
  done
  export URL
}

# Kills the sandbox with no warning, and starts it again on the same data.
crash() { kill -9 "$SANDBOX_PID" && launch; }

stop() {
  [ -z "${SANDBOX_PID:-}" ] || { kill -9 "$SANDBOX_PID" 2>/dev/null; rm -rf "$SANDBOX"; }
  SANDBOX_PID=
}

sandbox() { curl -sS "$URL/sandbox/$1" -H 'Content-Type: application/json' -d "${2:-}"; }

# A new account, in which two roommates owe a month's rent.
scenario() {
  read -r SCENARIO LEASE TOKEN ROOMMATE MANAGER <<<"$(sandbox scenarios |
    jq -r '[.id, .lease.id, .tenants[].token, .manager.token] | join(" ")')"
  export SCENARIO LEASE TOKEN ROOMMATE MANAGER
}

# fault STEP ACTION [TIMES]
fault() {
  sandbox "scenarios/$SCENARIO/faults" '{"faults":[{"at":"'"$1"'","do":"'"$2"'","times":'"${3:-1}"'}]}' |
    jq -r '.detail // empty'
}

# Lets a held request go on, and waits for it to end.
resume() {
  sandbox "scenarios/$SCENARIO/release" | jq -r '.detail // empty'
  while [ "$(journal 'any(.keys[]; .state == "running")')" = true ]; do sleep 0.1; done
}

# skip HOURS
skip() {
  sandbox clock "$(curl -sS "$URL/sandbox/clock" |
    jq --argjson hours "$1" '{to: (.now[:19] + "Z" | fromdate + $hours * 3600 | todate)}')" |
    jq -r '.detail // empty'
}

# post PATH BODY [KEY]. With an empty key, curl leaves the header out.
post() {
  kill -0 "${SANDBOX_PID:-}" 2>/dev/null || { echo 'No sandbox is running. Type: start' && return 1; }
  curl -si --max-time 5 "$URL$1" -H "Authorization: Bearer $TOKEN" -H "Idempotency-Key: ${3:-}" \
    -H 'Content-Type: application/json' -d "$2" | jq -Rsr '
      split("\r\n\r\n") as [$head, $body]
      | try ($body | fromjson | "\($head[9:12]) \(.code // .status // .kind // .item)") catch "no answer"
      | . + if $head // "" | test("idempotent-replayed: true") then " (replayed)" else "" end'
}

# pay [KEY [AMOUNT [METHOD]]]
pay() {
  post /api/payments \
    '{"lease_id":"'"$LEASE"'","amount":'"${2:-75000}"',"payment_method":"'"${3:-pm_card_visa}"'"}' "${1:-}"
}

# repair [KEY]
repair() {
  post /api/maintenance-requests '{"lease_id":"'"$LEASE"'","description":"The tap drips"}' "${1:-}"
}

# get PATH [JQ_FILTER]
get() { curl -sS "$URL$1" -H "Authorization: Bearer $TOKEN" | jq -c "${2:-.}"; }

# journal [JQ_FILTER]
journal() { get "/sandbox/scenarios/$SCENARIO/journal" "${1:-.}"; }

debits() { journal '[.debits[].amount]'; }

# grade EXAMPLE. Builds a shop, and runs `rentonce check server` on it with new data.
grade() (
  cargo build --quiet --bin rentonce --example "$1" || exit
  # A `cargo run` started by another inherits its variables, which makes it compile `ring` again.
  built=${CARGO_TARGET_DIR:-target}/debug
  data=$(mktemp -d) || exit
  trap 'rm -rf "$data"' EXIT
  export SHOP_DB=$data/shop.db LISTEN=127.0.0.1:${SHOP_PORT:-8091}
  "$built/rentonce" check server "http://$LISTEN/orders" \
    --body '{"item":"tea"}' --other-body '{"item":"coffee"}' \
    --header 'Authorization: Bearer token-1' --other-user 'Authorization: Bearer token-2' \
    --count-url "http://$LISTEN/orders/count" -- "$built/examples/$1"
)

# grade_payments EXAMPLE. The same for a shop that takes payments, with a new fake gateway.
grade_payments() (
  cargo build --quiet --bin rentonce --example "$1" || exit
  built=${CARGO_TARGET_DIR:-target}/debug
  data=$(mktemp -d) || exit
  "$built/rentonce" gateway --listen 127.0.0.1:0 --data-dir "$data" >"$data/log" 2>&1 &
  gateway=$!
  trap 'kill "$gateway"; wait "$gateway"; rm -rf "$data"' EXIT
  until GATEWAY_URL=$(sed -n 's/^listening on //p' "$data/log" 2>/dev/null) && [ -n "$GATEWAY_URL" ]; do
    kill -0 "$gateway" || exit
    sleep 0.1
  done
  export GATEWAY_URL SHOP_DB=$data/shop.db LISTEN=127.0.0.1:${SHOP_PORT:-8091}
  "$built/rentonce" check server "http://$LISTEN/payments" --via GATEWAY_URL \
    --body '{"amount":2000,"card":"pm_card_visa"}' --other-body '{"amount":3000,"card":"pm_card_visa"}' \
    --header 'Authorization: Bearer token-1' --other-user 'Authorization: Bearer token-2' \
    --count-url "$GATEWAY_URL/fake/count" -- "$built/examples/$1"
)
