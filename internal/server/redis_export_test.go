package server

import "github.com/redis/go-redis/v9"

// HookRedis has a hook see the live generation's commands.
func (s *Server) HookRedis(hook redis.Hook) { s.API().Stores.Cache.AddHook(hook) }
