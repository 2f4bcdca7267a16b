def test_a_call_goes_on_after_its_server_is_killed(serve):
    server = serve()
    server.rpc("StartCall", {"callId": "c1", "locale": "en-GB"})
    said = {"id": "m1", "role": "ROLE_CALLER", "text": "My contract number is 4471 0923."}
    assert server.rpc("AddTurn", {"callId": "c1", "messages": [said]})["durable"]
    server.kill()
    server.start()
    assert "44710923" in [fact["value"] for fact in server.rpc("GetCall", {"callId": "c1"})["call"]["facts"]]
