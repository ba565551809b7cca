#include "sandbox/warden/syscall_request.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "support/files.h"

namespace cultivar {

SyscallRequest::SyscallRequest(const Descriptor& listener) : listener_{listener} {
  alive_ = ioctl(listener.get(), SECCOMP_IOCTL_NOTIF_RECV, &notice_) == 0;
  folder_ = process_folder(thread());
  // Otherwise that number may already be another thread's.
  alive_ = alive_ && ioctl(listener.get(), SECCOMP_IOCTL_NOTIF_ID_VALID, &notice_.id) == 0;
}

std::string SyscallRequest::bytes(int argument, std::size_t most) const {
  const Descriptor memory{openat(folder_.get(), "mem", O_RDONLY | O_CLOEXEC)};
  std::string found(most, '\0');
  const auto address = static_cast<off_t>(notice_.data.args[argument]);
  found.resize(std::max<ssize_t>(pread(memory.get(), found.data(), most, address), 0));
  return found;
}

ino_t SyscallRequest::inode(int argument) const {
  struct stat file{};
  fstatat(folder_.get(), ("fd/" + std::to_string(number(argument))).c_str(), &file, 0);
  return file.st_ino;
}

Descriptor SyscallRequest::find(int from, const std::string& path) const {
  fs::path whole = from == AT_FDCWD ? "cwd" : "fd/" + std::to_string(from);
  if (!path.empty()) whole /= path;
  return Descriptor{openat(folder_.get(), whole.c_str(), O_PATH | O_CLOEXEC)};
}

SyscallRequest::Answer SyscallRequest::give(const Descriptor& file, bool close_on_exec) const {
  const seccomp_notif_addfd gift{.id = notice_.id,
                                 .srcfd = static_cast<unsigned>(file.get()),
                                 .newfd_flags = close_on_exec ? O_CLOEXEC : 0U};
  const int given = ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_ADDFD, &gift);
  return given < 0 ? -errno : given;
}

void SyscallRequest::answer(Answer answer) const {
  seccomp_notif_resp response{.id = notice_.id};
  if (!answer) {
    response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
  } else if (*answer < 0) {
    response.error = *answer;
  } else {
    response.val = *answer;
  }
  ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_SEND, &response);
}

Descriptor process_folder(pid_t process) {
  return Descriptor{open(("/proc/" + std::to_string(process)).c_str(), O_PATH | O_CLOEXEC)};
}

}  // namespace cultivar
