// The start of a connection: the two sides compare versions, and each proves that it has the key. Its
// messages are small and of fixed sizes, so a stranger can make neither side allocate.
#pragma once

#include <filesystem>

#include "runtime/rpc/channel.h"

namespace tilery::runtime::rpc {

inline constexpr uint32_t kProtocolVersion = 1;

// The contents of the file if there is one, or else of TILERY_KEY, without white space at the ends. It is
// empty only if there is neither.
std::string find_key(const std::filesystem::path& file);

// With an empty key, the server asks for none.
void greet_client(Channel& client, const std::string& key, const Patience& patience);
// `needs_proof` refuses a server that asks for no key.
void greet_server(Channel& server, const std::string& key, bool needs_proof, const Patience& patience);

}  // namespace tilery::runtime::rpc
