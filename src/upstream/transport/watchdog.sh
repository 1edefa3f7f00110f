# Ends a server and its descendants once mcp-triage is gone, however it went.
#
# $1 is a mark, NAME=VALUE, that every descendant has in its environment. Stdin gives the server's
# process ID, then perhaps a line with those of its descendants, and closes when it is time.

trap '' TERM INT HUP

if [ -d /proc/self/task ]; then
    marked() { grep -lszxF "$1" /proc/[0-9]*/environ | cut -d/ -f3; }
    children() { cat /proc/"$1"/task/*/children; }
    # A zombie has ended, though it can still be signalled.
    is_running() { grep -qsv ') Z ' /proc/"$1"/stat; }
    server_runs() { kill -s 0 "$server"; }
else
    # macOS, whose `ps -E` shows each environment. Our own command line has the mark too.
    marked() {
        ps -AEww -o pid= -o command= | while read -r pid line; do
            case "$line " in
                *mcp-triage-watchdog*) ;;
                *" $1 "*) echo "$pid" ;;
            esac
        done
    }
    children() { pgrep -P "$1"; }
    is_running() { kill -s 0 "$1"; }
    # The whole group, since `npx` ends at once and leaves the real server to tidy up.
    server_runs() { kill -s 0 -- "-$server"; }
fi

descendants() { for child in $(children "$1"); do echo "$child"; descendants "$child"; done; }
any_running() { for pid; do is_running "$pid" && return; done; return 1; }

read -r server
read -r noted
read -r _

noted="$noted ${server:+$(descendants "$server")}"
kill -s TERM -- ${server:+-$server} $noted $(marked "$1")
# They get 1.5 s before SIGKILL.
for _ in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15; do
    server_runs || any_running $noted $(marked "$1") || break
    sleep 0.1
done
left="$noted $(marked "$1")"
kill -s KILL -- ${server:+-$server} $left
for _ in 1 2 3 4 5 6 7 8 9 10; do
    any_running $left || break
    sleep 0.05
done
