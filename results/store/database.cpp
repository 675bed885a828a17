#include "results/store/database.h"

#include <sqlite3.h>

#include <stdexcept>
#include <system_error>

namespace shohin::results {
namespace {

// Jobs that share a database wait this long for each other.
constexpr int kBusyMilliseconds = 30000;

struct Binder {
  sqlite3_stmt* statement;
  int index;

  int operator()(std::nullptr_t) const { return sqlite3_bind_null(statement, index); }
  int operator()(int64_t value) const { return sqlite3_bind_int64(statement, index, value); }
  int operator()(double value) const { return sqlite3_bind_double(statement, index, value); }
  int operator()(std::string_view text) const {
    return sqlite3_bind_text64(statement, index, text.empty() ? "" : text.data(), text.size(), nullptr, SQLITE_UTF8);
  }
};

// SQLite records errno on the connection or only on the file, depending on where the call failed.
int last_system_error(sqlite3* connection) {
  int number = sqlite3_system_errno(connection);
  if (number == 0) sqlite3_file_control(connection, "main", SQLITE_FCNTL_LAST_ERRNO, &number);
  return number;
}

}  // namespace

int64_t Database::Row::integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::optional<double> Database::Row::real(int column) const {
  if (sqlite3_column_type(statement_, column) == SQLITE_NULL) return std::nullopt;
  return sqlite3_column_double(statement_, column);
}

std::string Database::Row::text(int column) const {
  const auto* characters = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  if (characters == nullptr) return {};
  return {characters, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

// An absolute path keeps names such as ":memory:" and "file:x" from meaning anything but a file.
Database::Database(const std::filesystem::path& path)
    : Database(path.string(), std::filesystem::absolute(path), SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE) {}

Database Database::copy_of(const std::filesystem::path& path) {
  // Writable, so that SQLite can roll back what a killed job left half done.
  const Database source(path.string(), std::filesystem::absolute(path), SQLITE_OPEN_READWRITE);
  Database copy(path.string(), "", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
  sqlite3_backup* backup = sqlite3_backup_init(copy.connection_.get(), "main", source.connection_.get(), "main");
  const int status = backup != nullptr ? sqlite3_backup_step(backup, -1) : SQLITE_ERROR;
  sqlite3_backup_finish(backup);
  if (status == SQLITE_FULL || status == SQLITE_IOERR_WRITE)
    copy.fail("cannot write a temporary copy of it; set TMPDIR to a folder with room");
  if (status != SQLITE_DONE) copy.fail(sqlite3_errstr(status));
  return copy;
}

Database::Database(std::string name, const std::string& file, int flags)
    : path_(std::move(name)), connection_(nullptr, sqlite3_close) {
  // SQLite would leave a journal beside a device, and say only that there was an error.
  if (std::error_code absent; std::filesystem::is_other(file, absent)) fail("it is not a regular file");
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(file.c_str(), &opened, flags | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(opened);
  check(status);
  sqlite3_busy_timeout(opened, kBusyMilliseconds);
}

void Database::fail(const std::string& cause) const {
  throw std::runtime_error("results database " + path_ + ": " + cause);
}

void Database::check(int status) const {
  if (status == SQLITE_OK || status == SQLITE_DONE) return;
  std::string cause = sqlite3_errmsg(connection_.get());
  if (const int number = status == SQLITE_IOERR ? last_system_error(connection_.get()) : 0; number != 0)
    cause += ": " + std::generic_category().message(number);
  fail(status == SQLITE_FULL ? cause + "; make room, or choose another file with --db" : cause);
}

void Database::script(const std::string& sql) {
  check(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::execute(const char* sql, std::initializer_list<Parameter> parameters,
                       const std::function<void(const Row&)>& each_row) {
  auto idle = idle_statements_.find(std::string_view(sql));
  if (idle == idle_statements_.end()) {
    sqlite3_stmt* made = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), sql, -1, &made, nullptr));
    idle = idle_statements_.emplace(sql, Statement(made, sqlite3_finalize)).first;
  }
  // Taken out while it runs, so that a failure ends it and `each_row` may run the same text.
  auto running = idle_statements_.extract(idle);
  sqlite3_stmt* prepared = running.mapped().get();
  int index = 0;
  for (const Parameter& parameter : parameters) check(std::visit(Binder{prepared, ++index}, parameter));
  int status = SQLITE_ROW;
  while ((status = sqlite3_step(prepared)) == SQLITE_ROW) {
    if (each_row) each_row(Row(prepared));
  }
  check(status);
  sqlite3_reset(prepared);
  sqlite3_clear_bindings(prepared);
  idle_statements_.insert(std::move(running));
}

int64_t Database::integer(const char* sql, std::initializer_list<Parameter> parameters) {
  int64_t value = 0;
  execute(sql, parameters, [&value](const Row& row) { value = row.integer(0); });
  return value;
}

int64_t Database::insert(const char* sql, std::initializer_list<Parameter> parameters) {
  execute(sql, parameters);
  return sqlite3_last_insert_rowid(connection_.get());
}

void Database::transaction(const std::function<void()>& work) {
  script("BEGIN IMMEDIATE");
  try {
    work();
    script("COMMIT");
  } catch (...) {
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

}  // namespace shohin::results
