# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# The cache of kernels and toolchains that the tests download, and the means to fill it.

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
		rm -rf apt
		touch complete
	fi
	echo "$entry"
)

# Prints the Debian mirror that this machine's apt uses, unless DEBIAN_MIRROR names one.
debian_mirror() {
	local mirror=${DEBIAN_MIRROR-}
	# shellcheck disable=SC2016 # apt expands it.
	[[ $mirror ]] || mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
	[[ $mirror ]] || die "apt knows no Debian mirror; run 'apt-get update', or set DEBIAN_MIRROR to one"
	echo "${mirror%/}"
}

# Prints how this machine's apt reaches that mirror: its proxy, and whether it may be a snapshot.
mirror_settings() {
	apt-config dump Acquire::Retries Acquire::http Acquire::https Acquire::Check-Valid-Until |
		sed '/ "";$/d'
}

# use_suite SUITE [ARCHITECTURE]: from here on, this shell's apt sees that Debian suite in place
# of the machine's own, and takes nothing to be installed. Its lists go in ./apt.
use_suite() {
	local mirror keyring=/usr/share/keyrings/debian-archive-keyring.gpg
	mirror=$(debian_mirror)
	[[ $1 != *-security ]] || mirror+=-security
	mkdir -p apt/{lists/partial,archives/partial,none}
	: >apt/status
	echo "deb [signed-by=$keyring] $mirror $1 main" >apt/sources.list
	printf '%s "%s";\n' Dir::Etc::SourceList "$PWD/apt/sources.list" \
		Dir::Etc::SourceParts "$PWD/apt/none" Dir::Etc::Parts "$PWD/apt/none" \
		Dir::State::Lists "$PWD/apt/lists" Dir::State::status "$PWD/apt/status" \
		Dir::Cache "$PWD/apt" APT::Sandbox::User "$(id -un)" Acquire::Languages none \
		APT::Architecture "${2:-amd64}" APT::Architectures:: "${2:-amd64}" >apt/config
	mirror_settings >>apt/config
	export APT_CONFIG=$PWD/apt/config
	apt-get -qq --error-on=any update || die "cannot read Debian's $1"
}

# unpack PACKAGE...: extract packages of the suite in use into ./root, installing nothing.
unpack() {
	local deb
	apt-get -qq download "$@" || die "cannot download $*"
	mkdir -p root
	for deb in ./*.deb; do
		dpkg --fsys-tarfile "$deb" | tar -x --keep-directory-symlink -C root
		rm "$deb"
	done
}

# unpack_kernel_source DIRECTORY [FILE...]: extract Linux 6.12, or only those files of it.
unpack_kernel_source() {
	local directory=$1
	shift
	use_suite bookworm-security
	unpack linux-source-6.12
	mkdir -p "$directory"
	tar -xf root/usr/src/linux-source-6.12.tar.xz -C "$directory" --strip-components=1 \
		${1+--occurrence} "${@/#/linux-source-6.12/}"
	rm -r root
}
