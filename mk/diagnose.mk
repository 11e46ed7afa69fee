.PHONY: simulate
simulate: ## Run the diagnose search on 1,000 simulated clusters of each kind (docs/diagnose.md)
	go test ./internal/diagnose -run Simulated -v -timeout 1h -trials 1000
