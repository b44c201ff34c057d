# Runs "$@" and prints its process id. Stops it with the signal $0 once standard input ends, which happens when the
# parent closes it or dies, and kills it if that takes five seconds. Ends when the program does, with its status.
[ -z "$MEMORY_CAP_KB" ] || ulimit -d "$MEMORY_CAP_KB"
exec 3<&0
"$@" </dev/null >&2 3<&- &
child=$!
echo "$child"
exec >/dev/null 2>&1
(
    read -r _ <&3
    kill -s "$0" "$child"
    kill -s CONT "$child"
    sleep 5
    kill -s KILL 0
) &
wait "$child"
status=$?
trap '' TERM
kill -s TERM 0
exit "$status"
