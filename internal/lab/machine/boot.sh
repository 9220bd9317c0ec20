#!/bin/sh
# PID 1 of a real node. Builds a root file system in memory, so that nothing a pod or the kubelet
# writes reaches the machine, then runs containerd and the kubelet. Arguments are folders to bring in.
set -eu
node=$PWD
root=$node/root

hostname "$NODE_NAME"
ip -batch - <<END
link set lo up
addr add $NODE_IP/16 dev eth0
link set eth0 up
route add default via $GATEWAY
END

bind() { mkdir -p "$root$2" && mount --bind "$1" "$root$2"; }
mount --make-rprivate /
mkdir "$root"
mount -t tmpfs -o mode=755 tmpfs "$root"
cd "$root"
mkdir -p proc sys dev/pts dev/infiniband run tmp var/lib var/log old
ln -s /run var/run
mount -t tmpfs tmpfs var/lib
for dir in /bin /sbin /lib /lib64 /usr /etc; do
	if [ -d $dir ]; then bind $dir $dir && mount -o remount,bind,ro "$root$dir"; fi
done
for dir in "$node" "$@"; do bind "$dir" "$dir"; done
bind "$SHARED_SOURCE" "$SHARED_TARGET"
mount -t proc proc proc
mount -t sysfs sysfs sys

# In the node's cgroup namespace, fresh mounts show only the node's own cgroups.
mount -t tmpfs tmpfs sys/fs/cgroup
grep -E '^\S+ /sys/fs/cgroup\S* cgroup2? ' /proc/self/mounts >run/cgroups
while read -r _ dir type options _; do
	mkdir -p "$root$dir"
	mount -t "$type" -o "$options" cgroup "$root$dir"
done <run/cgroups
if [ -e sys/fs/cgroup/cgroup.controllers ]; then
	# cgroup v2 passes controllers down only from a group that holds no process.
	mkdir sys/fs/cgroup/init
	echo $$ >sys/fs/cgroup/init/cgroup.procs
fi

cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty dev/
mount -t devpts -o newinstance devpts dev/pts
cp -a /dev/null dev/kmsg
mkdir dev/shm
ln -s pts/ptmx dev/ptmx
for n in $(seq 0 $((EFAS - 1))); do cp -a /dev/null "dev/infiniband/uverbs$n"; done
for n in $(seq 0 $((GPUS - 1))); do mkdir -p "var/lib/kubelet/device-plugins/gpus/GPU-$n"; done

pivot_root . old
umount -l /old
cd "$node"
mount --make-rshared /

# The kubelet sets these sysctls unless they already hold these values, and reads the node's size from the rest.
pretend() {
	file=$(mktemp -p /run)
	printf '%s\n' "$2" >"$file"
	if [ -e "$1" ]; then mount --bind "$file" "$1"; fi
}
pretend /proc/sys/vm/overcommit_memory 1
pretend /proc/sys/vm/panic_on_oom 0
pretend /proc/sys/kernel/panic 10
pretend /proc/sys/kernel/panic_on_oops 1
pretend /proc/sys/kernel/keys/root_maxkeys 1000000
pretend /proc/sys/kernel/keys/root_maxbytes 25000000
pretend /sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages "$HUGE_PAGES"
pretend /proc/meminfo "$(sed "s/^MemTotal:.*/MemTotal: $((MEMORY_MIB * 1024)) kB/" /proc/meminfo)"

HTTPS_PROXY=$REGISTRY_PROXY SSL_CERT_FILE=$node/registry.crt containerd --config containerd.toml >containerd.log 2>&1 &
until [ -S /run/containerd/containerd.sock ]; do
	kill -0 $!
	sleep 0.1
done
kubelet --config kubelet.yaml --kubeconfig kubeconfig --hostname-override "$NODE_NAME" --node-ip "$NODE_IP" \
	--housekeeping-interval 1m >kubelet.log 2>&1 &
wait $!
