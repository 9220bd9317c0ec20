# Runs an MPI job. Every rank serves ssh; only rank 0 runs the command.
. /etc/efa-job/common.sh
_ssh=$_state/ssh
check_command "$1"

# ssh drops the environment, so each session loads the container's own from this file.
(umask 077 && "$(tool mkdir)" -p "$_ssh" && export -p >"$_ssh/environment") || exit

(
  set -e
  umask 077
  PATH=$PATH:/usr/bin:/bin
  cat /run/efa-job-key/key >"$_ssh/key"
  echo "* $(cat /run/efa-job-key/key.pub)" >"$_ssh/known_hosts"
  cat >"$_ssh/sshd_config" <<END
Port 2222
HostKey $_ssh/key
AuthorizedKeysFile /run/efa-job-key/key.pub
PasswordAuthentication no
StrictModes no
PidFile none
LogLevel ERROR
MaxStartups 1024
ForceCommand /bin/sh /etc/efa-job/session.sh
END
  cat >"$_ssh/config" <<END
Host $_prefix* !*.*
  HostName %h$_suffix
Host $_prefix*
  Port 2222
  IdentityFile $_ssh/key
  UserKnownHostsFile $_ssh/known_hosts
  ConnectionAttempts 300
  BatchMode yes
END
) || exit

# These two fail harmlessly on a read-only root: mpirun is given the configuration directly, and
# sshd needs its empty directory only as root.
(
  PATH=$PATH:/usr/bin:/bin
  mkdir -p /run/sshd /var/empty
  _home=$(eval echo "~$(id -un)")
  grep -qs "$_ssh/config" "$_home/.ssh/config" ||
    { umask 077 && mkdir -p "$_home/.ssh" && printf '\nHost *\n  Include %s\n' "$_ssh/config" >>"$_home/.ssh/config"; }
) 2>/dev/null

_sshd=$(tool sshd)
"$_sshd" -t -f "$_ssh/sshd_config" || exit
[ "$_rank" = 0 ] || exec "$_sshd" -D -e -f "$_ssh/sshd_config"
"$_sshd" -D -e -f "$_ssh/sshd_config" &
supervise "$@"
