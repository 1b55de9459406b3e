#!/bin/sh
# A headless GNOME with its portal. It prints the variables that it adds, then an empty line.
set -eu
cd "$XDG_RUNTIME_DIR"
await() { until "$@" >/dev/null 2>&1; do sleep 0.1; done; }
# The shell needs a system bus, and must not reach the real one.
for bus in bus system; do
    dbus-daemon --session --nofork --address="unix:path=$PWD/$bus" >/dev/null &
    await test -S $bus
done
pipewire >/dev/null &
await test -S pipewire-0
wireplumber >/dev/null &
start_shell() {
    gnome-shell --headless --wayland --virtual-monitor 1280x800 >shell.log 2>&1 &
    shell=$!
    for _ in $(seq 600); do
        grep -qs 'GNOME Shell started' shell.log && return
        kill -0 $shell || exit
        sleep 0.1
    done
    pkill -KILL -P $shell
    kill -KILL $shell
    wait $shell
}
# Now and then it hangs for good, in a child that it has forked.
start_shell || start_shell
# It starts in the overview, where no window has the focus.
dbus-send --session --print-reply --dest=org.gnome.Shell /org/gnome/Shell \
    org.freedesktop.DBus.Properties.Set string:org.gnome.Shell string:OverviewActive \
    variant:boolean:false >/dev/null
sed -n 's/.*Using public X11 display \(:[0-9]*\).*/DISPLAY=\1/p' shell.log
echo "XAUTHORITY=$(echo "$PWD"/.mutter-Xwaylandauth.*)"
echo
wait
