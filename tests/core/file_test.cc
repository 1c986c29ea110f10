#include "core/file.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <string>

#include "tests/support/errors.h"
#include "tests/support/scratch.h"

namespace infer::test {
namespace {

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
  const pid_t child = fork();
  if (child == 0) {
    exit_when_file_is_cut_short([](const Error&) {});
    _exit(file.view().back());
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(WIFEXITED(status));
  CHECK(WEXITSTATUS(status) == 3);
}

}  // namespace
}  // namespace infer::test
