package server

// PretendAudit takes the place of the last audit.
func (s *Server) PretendAudit(audit Audit) { s.audit.Store(&audit) }
