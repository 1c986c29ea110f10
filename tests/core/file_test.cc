#include "core/file.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <string>

#include "core/function_ref.h"
#include "tests/support/errors.h"
#include "tests/support/scratch.h"

namespace infer::test {
namespace {

/// The exit code of a process that does `work`, or minus the signal that ended it.
int status_of_child(FunctionRef<int()> work) {
  const pid_t child = fork();
  if (child == 0) {
    try {
      _exit(work());
    } catch (const Error& error) {
      _exit(static_cast<int>(error.kind()));
    }
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

TEST_CASE("writing replaces a file whole, through a link, and keeps its mode") {
  const Scratch folder;
  const std::string old_contents(1 << 20, 'o');
  const std::string path = folder.write("file", old_contents);
  REQUIRE(chmod(path.c_str(), 0600) == 0);
  REQUIRE(symlink("file", folder.path("link").c_str()) == 0);
  const FileBytes before = read_file(path);
  write_file(folder.path("link"), "new");
  CHECK(read_file(path).view() == "new");
  CHECK((before.view() == old_contents));
  struct stat status {};
  REQUIRE(stat(path.c_str(), &status) == 0);
  CHECK((status.st_mode & 0777) == 0600);
  CHECK_REFUSED(write_file(folder.path("missing/file"), "new"), "cannot write");
}

TEST_CASE("a write that fails or is killed halfway leaves the old file, and nothing else") {
  const Scratch folder;
  const std::string path = folder.write("file", "old");
  for (const bool killed : {false, true}) {
    const int status = status_of_child([&] {
      // Past this size a write fails as on a full disk, or kills the process unless the signal is ignored.
      constexpr rlimit kSmall = {5000, 5000};
      constexpr rlimit kNone = {};
      setrlimit(RLIMIT_FSIZE, &kSmall);
      setrlimit(RLIMIT_CORE, &kNone);
      std::signal(SIGXFSZ, killed ? SIG_DFL : SIG_IGN);
      write_file(path, std::string(1 << 20, 'n'));
      return 0;
    });
    CHECK(status == (killed ? -SIGXFSZ : 5));
    CHECK(read_file(path).view() == "old");
    CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 1);
  }
}

TEST_CASE("a pipe is read") {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  const std::string contents(10'000, 'p');
  write_file("/dev/fd/" + std::to_string(ends[1]), contents);
  close(ends[1]);
  CHECK((read_file("/dev/fd/" + std::to_string(ends[0])).view() == contents));
  close(ends[0]);
}

TEST_CASE("a mapped file that is cut short ends the process with exit 3") {
  const Scratch folder;
  const std::string path = folder.write("file", std::string(1 << 20, 'x'));
  const FileBytes file = read_file(path);
  REQUIRE(truncate(path.c_str(), 0) == 0);
  const int status = status_of_child([&] {
    exit_when_file_is_cut_short([](const Error&) {});
    return file.view().back();
  });
  CHECK(status == 3);
}

}  // namespace
}  // namespace infer::test
