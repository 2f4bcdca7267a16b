<Response>
  <Connect action="https://callmem.example.com/twilio/default/default">
    <ConversationRelay url="wss://callmem.example.com/twilio/default/default"
      language="en-GB" dtmfDetection="true" applicationReconnect="true" />
  </Connect>
</Response>
