# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# The cache of test kernels, shared by the scripts that fill it.

# A step that fails must never leave an entry marked complete.
shopt -s inherit_errexit

cache=${XDG_CACHE_HOME:-$HOME/.cache}/libhdc

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# cached NAME FILL: print the directory of a cache entry, first running FILL
# inside it if it is not complete. Concurrent callers wait for each other.
cached() (
	entry=$cache/$1
	mkdir -p "$cache"
	exec 9>"$entry.lock"
	flock 9
	if [[ ! -e $entry/complete ]]; then
		rm -rf "$entry"
		mkdir "$entry"
		cd "$entry" || exit
		"$2" >&2 9>&-
		touch complete
	fi
	echo "$entry"
)

# unpack PACKAGE...: extract Debian packages into ./root, installing nothing.
unpack() {
	local deb
	apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$@" ||
		die "cannot download $*; try 'apt-get update'"
	for deb in ./*.deb; do
		dpkg -x "$deb" root
		rm "$deb"
	done
}
