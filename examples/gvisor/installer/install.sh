#!/bin/sh
# Sets gVisor up on a containerd node, or undoes that. It runs in a privileged pod that
# shares the node's processes, and has the node's files under /host.
#
#   install.sh        sets the node up, says so in $DONE_FILE, and then waits
#   install.sh undo   takes away all that it has added
#
# Either can be cut short, and run again. Running pods are not disturbed, since they outlast a restart of containerd.
set -eu

# Paths on the node.
: "${CONTAINERD_CONFIG:=/etc/containerd/config.toml}"
: "${INSTALL_DIR:=/opt/gvisor}"
# These run on the node. The first returns once the old containerd has gone, and the second passes while one answers.
: "${RESTART_COMMAND:=systemctl restart containerd}"
: "${CHECK_COMMAND:=ctr version}"
# For a build of gVisor that has no shim: the text of a script, put beside runsc, for containerd's runc shim to call.
: "${RUNSC_WRAPPER:=}"
# Paths in the pod.
: "${HOST_ROOT=/host}"
: "${PROGRAMS:=/gvisor}"
: "${DONE_FILE:=/tmp/done}"

begin='# BEGIN gVisor, by its installer'
end='# END gVisor'
# The first marker ends with this if the file lacked its last line end.
added_line_end=', which added a line end'

die() {
	echo "$*" >&2
	exit 1
}

on_node() { nsenter -t 1 -m -- sh -c "$1"; }

# The file may be a link, which has to stay one.
real_config=$(on_node "readlink -f '$CONTAINERD_CONFIG'") || real_config=$CONTAINERD_CONFIG
config=$HOST_ROOT$real_config
dir=$HOST_ROOT$INSTALL_DIR
work=$(mktemp -d)

line_of() { grep -n -F "$1" "$config" | head -n 1 | cut -d : -f 1; }

# without_block prints the configuration as it would be had this never run, with any edits that others have made since.
without_block() {
	first=$(line_of "$begin")
	last=$(line_of "$end")
	if [ -z "$first$last" ]; then
		cat "$config"
		return
	fi
	[ "${first:-0}" -gt 0 ] && [ "${last:-0}" -gt "$first" ] ||
		die "$CONTAINERD_CONFIG has only one of the lines '$begin' and '$end'; put the other back"

	head -n $((first - 1)) "$config" >"$work/before"
	tail -n +$((last + 1)) "$config" >"$work/after"
	if grep -q -F "$begin$added_line_end" "$config" && [ ! -s "$work/after" ]; then
		head -c $(($(wc -c <"$work/before") - 1)) "$work/before"
	else
		cat "$work/before" "$work/after"
	fi
}

has_handler() { grep -q -E "^[^#]*runtimes\.[\"']?$2[\"']?\]" "$1"; }

# block prints what to add to a configuration.
block() {
	case $(sed -n 's/^[[:space:]]*version[[:space:]]*=[[:space:]]*\([0-9]*\).*/\1/p' "$1" | head -n 1) in
	2) runtimes='plugins."io.containerd.grpc.v1.cri".containerd.runtimes' ;;
	3) runtimes='plugins."io.containerd.cri.v1.runtime".containerd.runtimes' ;;
	*) die "$CONTAINERD_CONFIG is not of version 2 or 3; write one with: containerd config default" ;;
	esac

	if [ -n "$(tail -c 1 "$1")" ]; then
		printf '\n%s\n' "$begin$added_line_end"
	else
		echo "$begin"
	fi
	# Once any handler is named, containerd 1.x forgets its default one.
	has_handler "$1" runc || printf '[%s.runc]\n  runtime_type = "io.containerd.runc.v2"\n' "$runtimes"
	echo "[$runtimes.runsc]"
	if [ -n "$RUNSC_WRAPPER" ]; then
		echo '  runtime_type = "io.containerd.runc.v2"'
		echo "  options = {BinaryName = \"$INSTALL_DIR/wrapper\"}"
	else
		echo '  runtime_type = "io.containerd.runsc.v1"'
		echo "  runtime_path = \"$INSTALL_DIR/containerd-shim-runsc-v1\""
		echo "  options = {TypeUrl = \"io.containerd.runsc.v1.options\", ConfigPath = \"$INSTALL_DIR/runsc.toml\"}"
	fi
	echo "$end"
}

# put replaces a file in one step, so that a program that is running keeps its own copy.
put() {
	cp "$1" "$dir/new"
	chmod "$3" "$dir/new"
	mv "$dir/new" "$dir/$2"
}

put_programs() {
	put "$PROGRAMS/runsc" runsc 755
	if [ -n "$RUNSC_WRAPPER" ]; then
		printf '%s\n' "$RUNSC_WRAPPER" >"$work/file"
		put "$work/file" wrapper 755
	else
		put "$PROGRAMS/containerd-shim-runsc-v1" containerd-shim-runsc-v1 755
		printf 'binary_name = "%s/runsc"\n' "$INSTALL_DIR" >"$work/file"
		put "$work/file" runsc.toml 644
	fi
}

# stage writes the next configuration beside the file, with that one's owner and mode.
stage() {
	cp -p "$config" "$config.gvisor"
	cat "$1" >"$config.gvisor"
}

restart() {
	on_node "$RESTART_COMMAND" || return 1
	for _ in $(seq 60); do
		if on_node "$CHECK_COMMAND" >/dev/null 2>&1; then return 0; fi
		sleep 1
	done
	return 1
}

# configure puts a configuration in place. If containerd does not come back with it, the last one returns.
configure() {
	cp "$config" "$work/last"
	if ! cmp -s "$1" "$config"; then
		stage "$1"
		if ! on_node "containerd --config '$real_config.gvisor' config dump" >"$work/dump" 2>&1; then
			rm "$config.gvisor"
			die "containerd would refuse its new configuration: $(tail -n 1 "$work/dump")"
		fi
		touch "$dir/restart-due"
		mv "$config.gvisor" "$config"
	fi
	[ -e "$dir/restart-due" ] || return 0

	if ! restart; then
		stage "$work/last"
		mv "$config.gvisor" "$config"
		restart || true
		die "containerd did not come back, so $CONTAINERD_CONFIG is as it was; see the node's journal"
	fi
	rm "$dir/restart-due"
}

set_up() {
	[ -f "$config" ] || die "the node has no $CONTAINERD_CONFIG; set CONTAINERD_CONFIG to where containerd's is"
	without_block >"$work/theirs"
	! has_handler "$work/theirs" runsc || die "$CONTAINERD_CONFIG has a handler runsc already; take that out first"
	block "$work/theirs" >"$work/ours"
	cat "$work/theirs" "$work/ours" >"$work/next"

	mkdir -p "$dir"
	put_programs
	configure "$work/next"
	touch "$DONE_FILE"
}

undo() {
	if [ -f "$config" ]; then
		without_block >"$work/next"
		mkdir -p "$dir"
		configure "$work/next"
	fi
	for name in new runsc wrapper runsc.toml containerd-shim-runsc-v1; do
		rm -f "$dir/$name"
	done
	# It stays if somebody else has put files there.
	rmdir "$dir" 2>/dev/null || true
}

if [ "${1:-}" = undo ]; then
	undo
else
	set_up
	exec sleep inf
fi
