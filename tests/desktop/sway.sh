#!/bin/sh
# A headless sway. It prints the variables that it adds, then an empty line.
set -eu
cd "$XDG_RUNTIME_DIR"
dbus-daemon --session --nofork --address="unix:path=$PWD/bus" >/dev/null &
mkdir sway
printf 'output * resolution 1280x800\nxwayland disable\n' >sway/config
as_user=
if [ "$(id -u)" = 0 ]; then
    # sway does not run as root.
    chmod a+x .. .
    chown -R nobody sway
    as_user='setpriv --reuid nobody --regid nogroup --clear-groups'
fi
$as_user env -i PATH="$PATH" XDG_RUNTIME_DIR="$PWD/sway" SWAYSOCK="$PWD/sway/socket" \
    WLR_BACKENDS=headless WLR_RENDERER=pixman WLR_LIBINPUT_NO_DEVICES=1 \
    sway --config "$PWD/sway/config" >/dev/null &
sway=$!
until test -S bus && swaymsg --socket sway/socket -t get_outputs 2>/dev/null | grep -q 1280; do
    kill -0 $sway
    sleep 0.1
done
echo "WAYLAND_DISPLAY=$PWD/sway/wayland-1"
echo "SWAYSOCK=$PWD/sway/socket"
echo
wait
