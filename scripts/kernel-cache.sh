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

# find_package PACKAGE: Debian 12 has Linux 6.12 only in its security archive, which a
# bare debootstrap leaves out. If apt does not know the package, this shell's apt gets
# lists of its own, from that archive on the machine's mirror.
find_package() {
	local mirror
	! apt-cache show "$1" >/dev/null 2>&1 || return 0
	# shellcheck disable=SC2016 # apt expands it.
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' 'Label: Debian' | sed -n 1p)
	[[ $mirror ]] || die "apt does not know $1; this needs Debian 12 and 'apt-get update'"
	mkdir -p apt/{lists/partial,none}
	echo "deb ${mirror%/}-security bookworm-security main" >apt/sources.list
	printf '%s "%s";\n' Dir::Etc::SourceList "$PWD/apt/sources.list" \
		Dir::Etc::SourceParts "$PWD/apt/none" Dir::State::Lists "$PWD/apt/lists" \
		Dir::Cache "$PWD/apt" APT::Sandbox::User "$(id -un)" >apt/config
	export APT_CONFIG=$PWD/apt/config
	if ! apt-get -qq update || ! apt-cache show "$1" >/dev/null; then
		die "apt does not know $1; add bookworm-security to its sources"
	fi
}

# unpack PACKAGE...: extract Debian packages into ./root, installing nothing.
unpack() {
	local deb
	find_package "$1"
	apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$@" ||
		die "cannot download $*; try 'apt-get update'"
	for deb in ./*.deb; do
		dpkg -x "$deb" root
		rm "$deb"
	done
}
